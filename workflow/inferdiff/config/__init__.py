"""The user's config: its schema, and how it is read and checked."""
