"""Workspace tasks that are made and not read: from a seed, or by a teacher."""
