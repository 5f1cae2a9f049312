"""The AWS side: wire formats, faults, the call log, and a module for each family of actions."""
