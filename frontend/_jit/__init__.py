"""`to_static`, and saving and loading what it runs."""
