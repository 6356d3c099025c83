"""What is seen of a picture: its tokens, cuts and other views."""
