"""The bytes of each kind of file, with no notion of what the ops in them mean."""
