"""The locators that suit any kind of task."""
