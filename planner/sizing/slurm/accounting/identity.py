"""Whose job it is: the association that it is charged to, the accounts above that, and its QOS."""

from dataclasses import dataclass, replace

from planner.sizing.findings import error
from planner.sizing.slurm.accounting.model import ASSOCIATIONS_COMMAND, Accounting, Association, Qos
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot, items
from planner.sizing.slurm.request.job import Job, Stop
from planner.sizing.wording import listed, quoted

_LISTED = 8  # names that a message offers
ENFORCED_BY_DEFAULT = frozenset(("associations", "limits", "qos"))  # where sacctmgr's output comes without the config


@dataclass(frozen=True)
class Identity:
    """A name that is not known is empty."""

    user: str
    account: str
    qos_name: str
    partition: str
    own: Association | None = None
    above: tuple[Association, ...] = ()  # its account, and those above that, as far as they are known
    qos: Qos | None = None
    is_tree_known: bool = False
    groups: tuple[str, ...] | None = None
    gaps: tuple[str, ...] = ()  # sentences: what would have to be given to know the rest

    @property
    def accounts(self) -> list[str]:
        return [each.account for each in self.above] or [self.account]

    def lacking(self, gap: str) -> "Identity":
        return replace(self, gaps=(*self.gaps, gap))


def enforced(snapshot: SlurmSnapshot) -> frozenset[str]:
    """AccountingStorageEnforce, with what each of its words implies."""
    if not snapshot.knows("accountingstorageenforce"):
        return ENFORCED_BY_DEFAULT if snapshot.state.accounting else frozenset()
    words = set(items(snapshot.settings, "AccountingStorageEnforce"))
    if snapshot.settings.get("accountingstorageenforce") == "all":
        words = {"safe", "qos"}
    words |= {"limits"} if "safe" in words else set()
    return frozenset(words | ({"associations"} if words & {"limits", "qos", "wckeys"} else set()))


def identify(snapshot: SlurmSnapshot, job: Job, partition: str, user: str) -> Identity:
    who = Identity(user, job.account.lower(), job.qos.lower(), partition, groups=snapshot.state.groups.get(user))
    accounting, rules = snapshot.state.accounting, enforced(snapshot)
    if accounting is None:
        return who
    if not user:
        who = who.lacking("Give user, for that user's own limits and use.")
    elif accounting.associations:
        is_hidden = "users" in items(snapshot.settings, "PrivateData")
        who = _with_association(who, accounting, job, "associations" in rules, is_hidden)
    return _with_qos(_with_accounts(who, accounting, job, "associations" in rules), accounting, job, "qos" in rules)


def require_one_association(snapshot: SlurmSnapshot, job: Job, who: Identity, partitions: list[str]) -> None:
    """_check_for_part_assocs, in Slurm's source."""
    if who.own is None or snapshot.state.accounting is None or len(partitions) == 1:
        return
    for each in snapshot.state.accounting.associations:
        if (each.user, each.account) == (who.own.user, who.account) and each.partition in partitions:
            cause = f"{who.user} has an association for the partition {each.partition}, so a job may not list several"
            raise _invalid_account(cause, "Name one partition.", job.line("partition"))


def _invalid_account(cause: str, fix: str, line: int | None) -> Stop:
    return Stop(error("slurm_account_invalid", f"sbatch refuses this: {cause}.", fix, line=line), gate="quota")


def _with_association(who: Identity, accounting: Accounting, job: Job, is_enforced: bool, is_hidden: bool) -> Identity:
    own = [each for each in accounting.associations if each.user.lower() == who.user.lower()]
    if not own and is_hidden:
        return who.lacking(f"PrivateData hides {quoted(who.user)}. Give output that this user took.")
    accounts = list(dict.fromkeys(each.account for each in own))
    defaults = [each.account for each in own if each.is_default] or accounts
    if not who.account and len(set(defaults)) > 1:
        return who.lacking("The user's default account is not known. Give --account.")
    account = who.account or next(iter(defaults), "")
    here = [each for each in own if each.account == account and each.partition in (who.partition, "")]
    if here:
        return replace(who, account=account, own=max(here, key=lambda each: each.partition))
    if not is_enforced:
        return who
    fix = f"Set --account to {listed(accounts[:_LISTED], 'or')}."
    if not own:
        cause, fix = f"the user {quoted(who.user)} has no account", "Check the name, or ask an admin to add the user."
    elif account in accounts:
        partitions = listed([each.partition for each in own if each.account == account][:_LISTED])
        cause = f"{who.user} may use the account {account} only in {partitions}"
        fix = "Change --partition or --account."
    else:
        cause = f"{who.user} is not in the account {quoted(account)}"
    raise _invalid_account(cause, fix, job.line("account"))


def _with_accounts(who: Identity, accounting: Accounting, job: Job, is_enforced: bool) -> Identity:
    accounts = {each.account: each for each in accounting.associations if not each.user}
    if who.account and "root" in accounts and who.account not in accounts and not who.user and is_enforced:
        fix = "`sacctmgr show assoc user=$USER` lists yours."
        raise _invalid_account(f"there is no account {quoted(who.account)}", fix, job.line("account"))
    above: dict[str, Association] = {}
    name: str | None = who.account
    while name in accounts and name not in above:
        above[name] = accounts[name]
        name = accounts[name].parent
    is_known = "root" in above
    if "root" in accounts:
        above.setdefault("root", accounts["root"])
    if who.own and not is_known and any(each.limits for each in accounts.values() if each.account not in above):
        gap = "The accounts above this one are not known. Add ParentName to the format of sacctmgr's listing."
        who = who.lacking(gap)
    return replace(who, above=tuple(above.values()) if who.account else (), is_tree_known=is_known)


def _default_qos(association: Association) -> str:
    if association.qos is None:
        return ""
    return association.default_qos or (association.qos[0] if len(association.qos) == 1 else "normal")


def _with_qos(who: Identity, accounting: Accounting, job: Job, is_enforced: bool) -> Identity:
    peers = [each for each in accounting.associations if each.user and who.account in ("", each.account)]
    defaults = {_default_qos(each) for each in ([who.own] if who.own else peers)}
    name = who.qos_name or (defaults.pop() if len(defaults) == 1 else "")
    known = {each.name: each for each in accounting.qos}
    allowed = who.own.qos if who.own else None
    qos, cause = known.get(name), ""
    if is_enforced and name and known and qos is None:
        cause = f"there is no QOS {quoted(name)}"
    elif is_enforced and name and allowed is not None and name not in allowed:
        cause = f"{who.user} may not use the QOS {quoted(name)} with the account {who.account}"
    elif qos and qos.has("RequiresReservation") and not job.reservation:
        cause = f"the QOS {name} is only for jobs in a reservation"
    if cause:
        others = [other for other in allowed or known if other != name][:_LISTED]
        fix = f"Set --qos to {listed(others, 'or')}." if others else "Ask an admin for a QOS."
        message = f"sbatch refuses this: {cause}."
        raise Stop(error("slurm_qos_invalid", message, fix, line=job.line("qos")), gate="quota")
    if who.own and allowed is None and ASSOCIATIONS_COMMAND not in accounting.missing:
        who = who.lacking(f"sacctmgr's listing of associations lacks {quoted(who.user)}. Give all of it.")
    return replace(who, qos_name=name, qos=qos)
