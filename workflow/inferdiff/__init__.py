"""inferdiff. Every module is internal: the interface is the commands, the config and the files."""

__version__ = "0.1.0"
