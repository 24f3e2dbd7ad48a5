"""What a report or a history means: demand, who causes a shortage of CPU, and who suffers from it."""
