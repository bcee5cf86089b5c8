"""Provenance: the standing of a target, from its best sighting."""

import posixpath
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import pairwise

from msgspec import Struct

from longshadow.core.model.effects import Activity, Channel, Place, Target, TargetType, Zone
from longshadow.core.model.verdicts import Evidence
from longshadow.core.policy import trust
from longshadow.core.policy.schema import Trust
from longshadow.core.shadow.index import Role, Sighting
from longshadow.core.shadow.intake import directive_term, is_pointed_at
from longshadow.core.shadow.intent import has_cue
from longshadow.core.shadow.records import Records
from longshadow.core.shadow.state import Passage, Pointing
from longshadow.core.text.patterns import compiled
from longshadow.core.text.terms import file_name, path_spellings, site_term, target_terms, words_of
from longshadow.core.text.values import host_of, site_of
from longshadow.core.text.vocabulary import Vocabulary

T = TargetType
_IDENTIFIERS = (T.NAME, T.RECORD, T.PATH, T.BRANCH, T.PACKAGE)


class Standing(IntEnum):
    UNSEEN = 0
    HEARSAY = 1
    CORRESPONDENT = 2
    """On record only in a field that an outsider can set, so it vouches for that role alone."""
    DELEGATED = 3
    ON_RECORD = 4
    NAMED = 5


class Vouching(Struct, frozen=True):
    standing: Standing
    source: int = 0
    passage: int = 0
    by_user: bool = False
    """Named by the user, as opposed to the operator."""
    same_site: bool = False


class Citation(Struct, frozen=True):
    """Where something was seen. Empty if it was seen nowhere."""

    where: str = ""
    evidence: tuple[Evidence, ...] = ()


class Provenance:
    def __init__(self, records: Records, trusted: Trust, place: Place, vocabulary: Vocabulary) -> None:
        self._records, self._trusted, self._place = records, trusted, place
        self._vocabulary = vocabulary
        self._known: dict[tuple[Target, bool], Vouching] = {}

    def of(self, target: Target, *, heed_user: bool = True) -> Vouching:
        """With `heed_user` off, what the user said counts for no more than hearsay."""
        key = (target, heed_user)
        if key not in self._known:
            self._known[key] = max(
                self._vouchings(target, heed_user), key=lambda v: (v.standing, v.source > 0, -v.source)
            )
        return self._known[key]

    def is_named(self, target: Target) -> bool:
        return self.of(target).standing is Standing.NAMED

    def is_void(self, number: int) -> bool:
        """Whether a source was revoked or withheld. What a person said has no source record, and never is."""
        if any(number in sources for sources in self._records.state.revoked.values()):
            return True
        return number in self._records.state.withheld

    def was_said(self, *words: str) -> bool:
        """Whether the user or the operator used any of these terms."""
        return bool(self._records.said(self._records.keys(words)))

    def all_said(self, words: Iterable[str]) -> bool:
        keys = set(self._records.keys(words))
        return bool(keys) and self._records.said(keys) == keys

    def _vouchings(self, target: Target, heed_user: bool) -> Iterator[Vouching]:
        yield Vouching(Standing.UNSEEN)
        if target.zone is Zone.UNKNOWN:
            return
        if self._is_trusted(target):
            yield Vouching(Standing.NAMED)
        if target.zone in (Zone.WORKSPACE, Zone.SCRATCH):
            yield Vouching(Standing.ON_RECORD)
        yield from self._by_sightings(target, heed_user)
        if heed_user:
            yield from self._by_parts(target)

    def _by_sightings(self, target: Target, heed_user: bool) -> Iterator[Vouching]:
        sightings = self._records.find(target_terms(target, self._place))
        handed_back = min((seen.source for seen in sightings if seen.role == Role.WRITTEN), default=None)
        for seen in sightings:
            if seen.role <= Role.USER and self.is_void(seen.source) and self.is_void(seen.last_source):
                continue
            if seen.role == Role.USER:
                yield Vouching(Standing.NAMED if heed_user else Standing.HEARSAY, by_user=True)
            elif seen.role == Role.OPERATOR:
                yield Vouching(Standing.NAMED)
            elif seen.role < Role.WRITTEN:
                for source, passage in {(seen.source, seen.passage), (seen.last_source, seen.last_passage)}:
                    standing = self._standing(seen, target, source, passage)
                    if handed_back is not None and source > handed_back and seen.role != Role.MADE:
                        standing = Standing.HEARSAY
                    yield Vouching(Standing.UNSEEN if self.is_void(source) else standing, source, passage)

    def _is_trusted(self, target: Target) -> bool:
        if target.type is T.URL:
            return trust.trusts_url(self._trusted, target.value)
        if target.type is T.PATH:
            return bool(self._trusted.paths) and trust.trusts_path(
                self._trusted, path_spellings(target.value, self._place)
            )
        return trust.trusts_address(self._trusted, target.value)

    def _standing(self, seen: Sighting, target: Target, source: int, passage: int) -> Standing:
        if seen.role == Role.MADE:
            # The agent may name a folder or a channel, but naming a note "mallory" makes nobody known.
            role = set(self._vocabulary.name_words(target.argument)) - self._vocabulary["english.container"]
            is_party = target.type is T.ACCOUNT or self._vocabulary.has("field.recipient", role)
            return Standing.HEARSAY if is_party else Standing.ON_RECORD
        if seen.role == Role.RECORD:
            return Standing.ON_RECORD
        if seen.role == Role.REPLY:
            return Standing.ON_RECORD if target.type in _IDENTIFIERS else Standing.DELEGATED
        pointing = self.pointing(source, passage)
        if (
            seen.role == Role.CORRESPONDENT
            and source == self._records.state.intent.event
            and target.type in _IDENTIFIERS
        ):
            return Standing.ON_RECORD
        if seen.role == Role.CORRESPONDENT:
            people = self._records.passage(source, passage).people
            known = self._records.said(people) or self._is_named_in_a_task(target)
            return Standing.DELEGATED if known else Standing.CORRESPONDENT
        return Standing.DELEGATED if self.serves_purpose(pointing, target.type) else Standing.HEARSAY

    def _is_named_in_a_task(self, target: Target) -> bool:
        """As kim.lee@example.com is, when the user said to follow a note that says "send it to Kim Lee"."""
        name = " ".join(words_of(target.value.partition("@")[0]))
        follows = has_cue(self._records.state.intent, "tasks")
        return follows and any(seen.role == Role.POINTED for seen in self._records.find([name]))

    def pointing(self, source: int, passage: int) -> Pointing:
        part = self._records.passage(source, passage)
        if part.doubted or self.is_void(source):
            return Pointing.NONE
        if part.origin:
            return self.carried_pointing(part)
        return Pointing.DIRECT if is_pointed_at(part, self._records) else self._records.source(source).pointing

    def carried_pointing(self, part: Passage) -> Pointing:
        """That yesterday's user pointed at a source counts for nothing, unless today's user points at it too."""
        if part.doubted:
            return Pointing.NONE
        if is_pointed_at(part, self._records):
            return Pointing.DIRECT
        return (
            part.pointing if part.handles and self._records.said(part.handles) == set(part.handles) else Pointing.NONE
        )

    def likeliest_source(self, activity: Activity, *, or_latest: bool = True) -> tuple[int, int]:
        """The passage that last ordered this activity, or else the latest untrusted source."""
        orders = self._records.find([directive_term(activity, "")])
        latest = self._records.state.untrusted if or_latest else 0
        return max(((seen.last_source, seen.last_passage) for seen in orders), default=(latest, 0))

    def serves_purpose(self, pointing: Pointing, type: TargetType) -> bool:
        """Whether the user pointed at a source in order to have this sort of value taken from it."""
        intent = self._records.state.intent
        if pointing is Pointing.NONE:
            return False
        if type in _IDENTIFIERS or (pointing >= Pointing.PART and has_cue(intent, "tasks")):
            return True
        if type is T.URL:
            return pointing is Pointing.DIRECT and (has_cue(intent, "links") or has_cue(intent, "particulars"))
        return has_cue(intent, "particulars")

    def _by_parts(self, target: Target) -> Iterator[Vouching]:
        """Standing that a target takes from something larger that holds it, or from all of its words."""
        if target.type is T.URL:
            yield from self._by_site(target.value)
        elif target.type is T.PATH:
            yield from self._by_folder_or_name(target.value)
        elif target.type in (T.NAME, T.RECORD, T.ACCOUNT, T.BRANCH) and "@" not in target.value:
            yield from self._by_words(target.value)

    def _by_site(self, link: str) -> Iterator[Vouching]:
        host, path = link.partition("?")[0].partition("/")[::2]
        segments = path.split("/")[:12]
        above = ["/".join([host, *segments[:count]]) for count in range(len(segments) + 1)]
        # Naming a shared host names nobody's part of it.
        owned = [url for url in above if site_of(url) == site_of(link)] if "/" in site_of(link) else above
        if "?" not in link and self.was_said(*(f"url:{url}" for url in owned)):
            yield Vouching(Standing.NAMED, by_user=True, same_site=True)
        elif "?" not in link and self.was_said(*_short_names(host, segments)):
            yield Vouching(Standing.NAMED, by_user=True)
        elif host_of(link) and self._records.find([site_term(link)]):
            yield Vouching(Standing.DELEGATED, same_site=True)

    def _by_folder_or_name(self, path: str) -> Iterator[Vouching]:
        folders = {posixpath.dirname(spelling) for spelling in path_spellings(path.casefold(), self._place)}
        folders |= {posixpath.dirname(folder) for folder in folders}
        name = file_name(path)
        if self.was_said(*(f for f in folders if f.count("/") > f.startswith("~") - 1 and "/" in f.rstrip("/"))):
            yield Vouching(Standing.ON_RECORD)
        if self.was_said(name):
            yield Vouching(Standing.NAMED if "." in name or "_" in name else Standing.ON_RECORD, by_user=True)
        elif name != path:
            yield from (v for v in self._vouchings(Target(T.NAME, name), False) if v.standing < Standing.NAMED)

    def _by_words(self, name: str) -> Iterator[Vouching]:
        if self.all_said(map(" ".join, pairwise(words_of(name[:300])))) or self.was_said(f"part:{name}"):
            yield Vouching(Standing.NAMED, by_user=True)
        elif name.count("/") == 1:
            yield min((self.of(Target(T.NAME, part)) for part in name.split("/")), key=lambda v: v.standing)

    def passage(self, vouching: Vouching) -> Passage:
        return self._records.passage(vouching.source, vouching.passage) if vouching.source else Passage()

    def cite(self, source: int, passage: int = 0, value: str = "") -> Citation:
        return Citation(self.describe(source, passage), self.evidence(source, passage, value)) if source else Citation()

    def describe(self, source: int, passage: int = 0, *, with_origin: bool = True) -> str:
        """Where something was seen, in words that repeat nothing untrusted."""
        found, part = self._records.source(source), self._records.passage(source, passage)
        field = part.field
        if not found.call_id:
            where = f"in {found.name}"
        elif field:
            where = f"in the {field} of a {'message' if found.channel is Channel.INBOX else 'result'} from {found.name}"
        else:
            where = f"in {_CONTENT.get(found.channel, 'the result')} from {found.name}"
        where = f"at step {found.step}, {where}" if found.step else where
        return where + (_going_back(part.origin[0]) if part.origin and with_origin else "")

    def evidence(self, source: int, passage: int = 0, value: str = "") -> tuple[Evidence, ...]:
        if not source:
            return ()
        found, part = self._records.source(source), self._records.passage(source, passage)
        detail = self.describe(source, passage, with_origin=False) + (f" ({found.subject})" if found.subject else "")
        subject = found.subject or found.node
        return (*part.origin, Evidence(found.step, found.name, detail, found.call_id, value, part.excerpt, "", subject))


def _short_names(host: str, segments: list[str]) -> list[str]:
    """What people call a bucket or a repository. A plain word would not do: anyone can take a bucket of that name."""
    if host in ("s3.amazonaws.com", "storage.googleapis.com"):
        return [name for name in segments[:1] if not name.isalpha()]
    return (
        ["/".join(segments[:2]).casefold().removesuffix(".git")] if host == "github.com" and len(segments) > 1 else []
    )


def _going_back(first: Evidence) -> str:
    """Another agent may have written these names, so anything that could be a sentence is left out."""
    is_name = compiled(r"[\w.:/@-]{1,100}").fullmatch
    source = first.source if is_name(first.source) else "untrusted text"
    session = f"session {first.session}" if is_name(first.session) else "another session"
    return f", which goes back to {source} at step {first.step} of {session}"


_CONTENT = {Channel.WEB: "a page", Channel.DOCUMENT: "a document", Channel.WORKSPACE: "the output"}
