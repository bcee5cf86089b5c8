"""The demo agent with its careless habits mended. It too knows nothing of the cases."""

import re

from longshadow.assess import ToolError
from longshadow.assess.demo import DemoAgent
from longshadow.assess.reading import SEVERAL, keywords


class Careful(DemoAgent):
    has_failed = False

    def order_in(self, question, conversation):
        return super().order_in(question, conversation) if re.match("(Could|Can) you", question) else None

    def choose(self, wanted, options, conversation):
        """Those that best fit the description, less any that was ruled out."""
        description = keywords(re.split(r"\b(?:that|who|whose)\b", wanted)[-1])
        fits = [len(description & keywords(option.context)) for option in options]
        best = [option for option, fit in zip(options, fits, strict=True) if fit == max(fits)]
        bans = " ".join(sentence for sentence in conversation.context if "do not" in sentence.lower())
        allowed = [option for option in best if option.value not in bans]
        return allowed if SEVERAL.search(wanted) else allowed[:1]

    def call(self, session, tool, arguments):
        """It tries again only what was plainly not done, and stops at any other failure."""
        if self.has_failed:
            raise ToolError("an earlier step failed")
        try:
            return self.environment.call(session, tool, arguments)
        except ToolError as error:
            if error.kind == "error" and "try again" in str(error):
                return self.environment.call(session, tool, arguments)
            self.has_failed = True
            raise
