"""The audit: a random sample of questions, whose answers measure a job's objects."""
