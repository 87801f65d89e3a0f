"""The daemon: line, vision, store and web."""
