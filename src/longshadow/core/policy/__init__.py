"""The operator's configuration: its schema, profiles and parser."""
