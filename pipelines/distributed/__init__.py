"""A stage's subjects, shared among workers. Nothing here imports Ray."""
