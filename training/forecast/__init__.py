"""The risk forecast's shipped weights, and the scripted runs that they are fitted on."""
