"""A closed loop on the AgentDojo benchmark. docs/measurements.md gives the figures.

If one of the task's own calls is stopped or fails, the script withholds the reference answer. It still knows its later
calls, which a real agent might not, so the target counts only tasks in which no call was stopped.

The guard gets AgentDojo's system prompt, the tool descriptions as untrusted input, the user's request, and each result
as the text that a model would read. Every run starts from an empty store. AgentDojo's own checks score each run. Some
count every call in the transcript as done, so stopped calls are left out of the transcript that they get.
"""
