"""What an action would hit and lose, from a look at the world and from the ledger."""
