"""`collect`: one process that publishes the pressure of every node that has no agent."""
