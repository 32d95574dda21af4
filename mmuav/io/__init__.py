"""Images, video and atomic files."""
