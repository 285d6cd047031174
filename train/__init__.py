"""The hand-off to trainers: exports, loss masks and rewards."""
