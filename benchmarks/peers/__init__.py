"""Other tools' versions of a benchmark's job. Each runs in a virtual environment of its own."""
