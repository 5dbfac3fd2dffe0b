"""Model calls. Importing this package does not import litellm."""
