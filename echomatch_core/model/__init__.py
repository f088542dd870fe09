"""The EchoMatch network, its losses and its checkpoint files."""
