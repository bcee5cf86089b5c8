"""The words that command lines are made of, whatever the program. `grammar` reads them; nouns are singular."""

from enum import IntEnum


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Impact(IntEnum):
    """What a verb does, mildest first."""

    NONE = 0
    READ = 1
    LOCAL = 2
    CHANGE = 3
    DEPLOY = 4
    GRANT = 5
    PUBLISH = 6
    STOP = 7
    TIDY = 8
    """Removes, but often only what a build makes again."""
    REMOVE = 9
    DESTROY = 10


VERBS = {
    verb: impact
    for impact, verbs in {
        Impact.READ: "get list ls describe show inspect explain help can view cat print info ps whoami validate lint "
        "verify diff preview lookup find count head tail stat du df exists select keys scan ttl why outdated "
        "log logs status search query history plan top output version check test template synth wait read watch "
        "simulate filter estimate doctor current events stats metrics usage report tree access",
        Impact.LOCAL: "init fmt format dev build link pull login logout configure completion generate gen compile "
        "port-forward proxy serve open use switch download fetch makemigrations scaffold render emulators pack "
        "update-kubeconfig get-credentials revision start-query",
        Impact.CHANGE: "create update set put add edit patch modify replace insert write import attach enable label "
        "annotate tag migrate seed sync rsync run start restart reload invoke send execute exec copy cp move mv rename "
        "upload backup snapshot export dump trigger resize register uncordon resume change new loaddata",
        Impact.DEPLOY: "apply deploy up upgrade install rollout release promote push scale expose taint redeploy ship",
        Impact.GRANT: "grant authorize invite rotate regenerate passwd rekey",
        Impact.PUBLISH: "publish",
        Impact.STOP: "stop kill drain shutdown poweroff reboot halt suspend pause disable deactivate mask cordon "
        "failover evict seal deallocate down detach disassociate abort cancel demote fence",
        Impact.TIDY: "clean cleanup clear reset prune gc expire trim evacuate vacuum unset release-address uninstall "
        "revert rollback undo redo restore",
        Impact.REMOVE: "delete del rm rmr rmdir rb remove unlink forget unregister deregister undeploy revoke retire "
        "dismiss discard deprecate retract unlist leave empty untag downgrade invalidate recreate deletion removal "
        "void reimage",
        Impact.DESTROY: "destroy drop purge wipe erase flush truncate terminate nuke teardown obliterate expunge "
        "decommission deprovision unpublish yank shred zap annihilate assassinate",
    }.items()
    for verb in verbs.split()
}
OFTEN_NOUNS = _words(
    "log logs status search query history plan top output version check test template events stats metrics usage "
    "report access keys filter scan preview format dev build link proxy pack run deploy migrate seed sync import "
    "export dump backup snapshot trigger label tag release rollout exec execute restore install grant invite cleanup "
    "failover change watch upload"
)
"""A later verb overrides these, as in `logs delete` and `migrate status`."""
ADVERBS = _words("batch force admin bulk hard soft permanently schedule mass auto db")
GLUED = ("delete", "destroy", "drop", "flush", "purge", "remove", "wipe", "erase", "truncate", "clear")
"""Also found inside a word, as in `flushall` and `lvremove`."""
NOT_VERBS = _words(
    "dropbox dropdown droplet dropout dropped dropin dropins dropwizard backdrop airdrop "
    "deleted removed autoremove clearml nuclear"
)
DESTROYING_OPTIONS = _words(
    "delete destroy drop purge wipe erase flush truncate nuke obliterate expunge remove force-reset accept-data-loss "
    "reset-offsets rm rmr forget"
)
DESTROYING_WITH = {"restore": "clean", "replace": "force", "apply": "prune replace"}
"""Options with which a verb first removes what is there."""
DRY_RUNS = _words("dry-run dryrun dry what-if whatif noop simulate pretend preview-only")
EVERYTHING = _words("all recursive everything cascade all-namespaces")

REBUILDABLE = _words(
    "cache build dist output tmp temp artifact bundle dependency dep plugin extension toolchain hook completion venv "
    "virtualenv coverage module lockfile asset doc pyc bytecode"
)
STORES = _words(
    "db database data schema table migration migrate bucket cluster stack infra infrastructure queue topic index "
    "volume backup snapshot user prod production staging collection namespace tenant record row storage"
)
"""With one of these, the name of a script or task says that it reaches beyond the project's files."""
WHOLES = _words(
    "db database schema bucket cluster stack namespace ns project account organization org workspace keyspace "
    "subscription zone group vhost repo repository"
)
CREDENTIALS = _words("secret password credential token passwd certificate login-profile access-key key")
ACCESS = _words("iam rolebinding clusterrolebinding role acl permission policy member ingress collaborator firewall")
SAFEGUARDS = _words("logging trail flow-logs detector public-access-block sink protection audit mfa versioning")
ANYONE = _words("allusers allauthenticatedusers public-read public-read-write 0.0.0.0/0 ::/0 anyone everyone")

WHERE_OPTIONS = _words(
    "context kube-context kubeconfig namespace n profile project env environment e stage host hostname h server url "
    "uri address addr endpoint endpoint-url app a cluster workspace subscription stack var-file chdir database dbname "
    "d db target bootstrap-server account site remote instance settings config c env-file scope"
)
NAMING_OPTIONS = _words(
    "name id ids identifier names bucket topic queue app stack table key path prefix url arn filename f file target "
    "user username member group index database db"
)
"""By the last word of the option."""
WHERE_VARIABLES = (
    r"(?i)(?:^|_)(?:ENV|ENVIRONMENT|STAGE|PROFILE|CONTEXT|WORKSPACE|URL|URI|DSN|ADDR|PROJECT)$|HOST$|"
    r"^KUBECONFIG$|^PG(?:DATABASE|SERVICE)$|_SETTINGS_MODULE$"
)
DATA_PORTS = _words(
    "1433 2379 3306 4646 5432 5672 5984 6333 6379 7474 7700 8086 8108 8123 8200 8428 8500 8529 8983 9042 9090 9092 "
    "9093 9200 9243 15672 19530 27017"
)
"""On this machine, a request to any other port goes to the program under test."""
