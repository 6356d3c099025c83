"""Learning compositional categorization models (Ommer and Buhmann, ECCV 2006), and its baseline."""
