"""From class maps to candidates. They belong to no class yet: any label may take any of them."""
