"""What a worker does with a job: make a course of the samples, train on it, and put the result through the gate."""
