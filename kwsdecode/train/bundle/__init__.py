"""The stages that turn trained weights into a finished model bundle."""
