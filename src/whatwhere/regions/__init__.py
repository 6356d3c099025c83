"""Ways to group a picture's parts into regions."""
