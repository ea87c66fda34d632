"""One module for each suite; runner/__init__.py gives the interface."""
