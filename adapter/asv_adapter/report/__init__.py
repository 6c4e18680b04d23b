"""Text, markdown and HTML. Renders what others have computed."""
