"""The whole job in a browser: pages over one folder, which call the jobs and open the review."""
