"""Workspace tasks, as in ClawGym: a request, some files to work on, and a checker."""
