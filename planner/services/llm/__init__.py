"""From a language model to a priced, schedulable job."""
