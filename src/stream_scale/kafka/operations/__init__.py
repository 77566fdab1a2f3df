"""What an operator does to a job: look at it, mend or remove it, replay its letters."""
