"""Whose job it is: the association that it is charged to, the accounts above that, and its QOS."""

from dataclasses import dataclass, replace

from planner.sizing.findings import error
from planner.sizing.slurm.accounting.model import ASSOCIATIONS_COMMAND, Accounting, Association, Qos
from planner.sizing.slurm.cluster.snapshot import SlurmSnapshot, items
from planner.sizing.slurm.request.job import Job
from planner.sizing.slurm.request.obstacles import Refusal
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


def enforced(snapshot: SlurmSnapshot) -> frozenset[str]:
    """AccountingStorageEnforce, with what each of its words implies."""
    if not snapshot.state.config_known and "accountingstorageenforce" not in snapshot.settings:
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
        who = replace(who, gaps=("Give user, for that user's own limits and use.",))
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
            finding = error(
                "slurm_account_invalid",
                f"sbatch refuses this: {cause}.",
                "Name one partition.",
                line=job.line("partition"),
            )
            raise Refusal(finding, "quota")


def _with_association(who: Identity, accounting: Accounting, job: Job, is_enforced: bool, is_hidden: bool) -> Identity:
    own = [each for each in accounting.associations if each.user.lower() == who.user.lower()]
    if not own and is_hidden:
        return replace(who, gaps=(f"PrivateData hides {quoted(who.user)}. Give output that this user took.",))
    accounts = list(dict.fromkeys(each.account for each in own))
    defaults = [each.account for each in own if each.is_default] or accounts
    if not who.account and len(set(defaults)) > 1:
        return replace(who, gaps=("The user's default account is not known. Give --account.",))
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
        cause, fix = (
            f"{who.user} may use the account {account} only in {partitions}",
            "Change --partition or --account.",
        )
    else:
        cause = f"{who.user} is not in the account {quoted(account)}"
    finding = error("slurm_account_invalid", f"sbatch refuses this: {cause}.", fix, line=job.line("account"))
    raise Refusal(finding, "quota")


def _with_accounts(who: Identity, accounting: Accounting, job: Job, is_enforced: bool) -> Identity:
    accounts = {each.account: each for each in accounting.associations if not each.user}
    if who.account and "root" in accounts and who.account not in accounts and not who.user and is_enforced:
        message = f"sbatch refuses this: there is no account {quoted(who.account)}."
        fix = "`sacctmgr show assoc user=$USER` lists yours."
        raise Refusal(error("slurm_account_invalid", message, fix, line=job.line("account")), "quota")
    above: dict[str, Association] = {}
    name: str | None = who.account
    while name in accounts and name not in above:
        above[name] = accounts[name]
        name = accounts[name].parent
    is_known = "root" in above
    if "root" in accounts:
        above.setdefault("root", accounts["root"])
    gaps = who.gaps
    if who.own and not is_known and any(each.limits for each in accounts.values() if each.account not in above):
        gaps = (*gaps, "The accounts above this one are not known. Add ParentName to the format of sacctmgr's listing.")
    return replace(who, above=tuple(above.values()) if who.account else (), is_tree_known=is_known, gaps=gaps)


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
        raise Refusal(error("slurm_qos_invalid", f"sbatch refuses this: {cause}.", fix, line=job.line("qos")), "quota")
    is_unlisted = who.own and allowed is None and ASSOCIATIONS_COMMAND not in accounting.missing
    gaps = (
        (*who.gaps, f"sacctmgr's listing of associations lacks {quoted(who.user)}. Give all of it.")
        if is_unlisted
        else who.gaps
    )
    return replace(who, qos_name=name, qos=qos, gaps=gaps)
