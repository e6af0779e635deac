"""Associations and QOS, from `scontrol show assoc_mgr` and from sacctmgr's listings. The controller's figures win."""

import re
from collections.abc import Iterator
from dataclasses import replace

from planner.formats.scontrol.records import Record, Shown
from planner.formats.scontrol.tables import Row, read_tables
from planner.sizing.errors import BadInput
from planner.sizing.slurm.accounting.charges import MIB_IN
from planner.sizing.slurm.accounting.kinds import BY_NAME
from planner.sizing.slurm.accounting.model import (
    ASSOCIATIONS_COMMAND,
    COUNT,
    QOS_COMMAND,
    USAGE_COMMAND,
    Accounting,
    Amounts,
    Association,
    Qos,
)
from planner.sizing.slurm.partition.rules import UNLIMITED, minutes
from planner.sizing.wording import listed, quoted

Figures = dict[str, dict[str, int]]
_IN_MANAGER = {  # assoc_mgr's name for a limit, where it is not sacctmgr's
    "GrpSubmitJobs": "GrpSubmit",
    "MaxSubmitJobs": "MaxSubmit",
    "MaxSubmitJobsPA": "MaxSubmitPA",
    "MaxSubmitJobsPU": "MaxSubmitPU",
    "MaxWallPJ": "MaxWall",
    "MaxTRESPJ": "MaxTRES",
    "MaxTRESPN": "MaxTRESPerNode",
    "MaxTRESMinsPJ": "MaxTRESMins",
    "MinTRESPJ": "MinTRES",
}
# assoc_mgr lacks these, so a listing whose format= leaves one out is not complete.
_ONLY_LISTED_OF_QOS = {"flags", "maxtrespu", "maxjobspu", "maxsubmitpu", "maxtrespa", "maxjobspa", "maxsubmitpa"}
_FIGURE = re.compile(r"(?:([^=]{1,100})=)?(N|\d{1,20})(?:\((\d{1,20})(?:\.\d+)?\))?", re.ASCII)  # limit(use)
_SIZE = re.compile(r"([^=]{1,100})=(\d{1,20}(?:\.\d{1,9})?)([KMGTP]?)", re.ASCII)
_HOLDER = re.compile(r"(\S+)\s+(MaxJobsP[AU]=.*?)(?=\s+(?:User Limits|\S+\s+MaxJobsP[AU]=)|\Z)", re.DOTALL)
_NAME_AND_ID = re.compile(r"([^()]*)(?:\((\d+)\))?")


def read_accounting(shown: Shown) -> Accounting | None:
    rows = read_tables(shown.text)
    held, held_qos = shown.others["ClusterName"], shown.others["QOS"]
    if not (rows.qos or rows.associations or held or held_qos):
        return None
    cluster = shown.config.text("ClusterName") or next((record.name for record in held), "")
    associations = {_key(each): each for each in map(_listed_association, _of_cluster(rows.associations, cluster))}
    for each in map(_held_association, held):
        listed_too = associations.get(_key(each), each)
        associations[_key(each)] = replace(each, qos=listed_too.qos, default_qos=listed_too.default_qos)
    defaults = {row["user"]: row["def acct"] for row in rows.users}
    for key, each in associations.items():
        if each.is_default is None and each.user in defaults:
            associations[key] = replace(each, is_default=each.account == defaults[each.user])
    users = {number: name for name, number in (_name_and_id(record.text("UserName")) for record in held)}
    qos = {each.name: each for each in map(_listed_qos, rows.qos)}
    for record in held_qos:
        name = _name_and_id(record.name)[0]
        qos[name] = _with_use(qos.get(name, Qos(name)), record, users)
    given = {
        USAGE_COMMAND: held and held_qos,
        QOS_COMMAND: any(row.keys() >= _ONLY_LISTED_OF_QOS for row in rows.qos),
        ASSOCIATIONS_COMMAND: any(row.keys() >= {"qos", "def qos"} for row in rows.associations),
    }
    missing = tuple(command for command, output in given.items() if not output)
    return Accounting(tuple(associations.values()), tuple(qos.values()), missing)


def _key(association: Association) -> tuple[str, str, str]:
    return association.account, association.user, association.partition


def _name_and_id(text: str) -> tuple[str, str]:
    found = _NAME_AND_ID.match(text)
    return (found[1], found[2] or "") if found else (text, "")


def _of_cluster(rows: list[Row], cluster: str) -> list[Row]:
    """One database can serve several clusters."""
    names = list(dict.fromkeys(row.get("cluster", "") for row in rows))
    own = [row for row in rows if row.get("cluster", "").lower() in ("", cluster.lower())]
    if rows and not own and (cluster or len(names) > 1):
        fix = f"not of {quoted(cluster)}. Take all from one." if cluster else "so add `scontrol show config`."
        raise BadInput(f"sacctmgr lists the associations of {listed(map(quoted, names[:6]))}, {fix}", "text")
    return own or rows


def _listed_association(row: Row) -> Association:
    return Association(
        row["account"],
        row["user"],
        row.get("partition", ""),
        row.get("parentname", row.get("par name")) or None,
        None,
        tuple(filter(None, row["qos"].split(","))) if "qos" in row else None,
        row.get("def qos", ""),
        _listed_limits(row),
    )


def _listed_qos(row: Row) -> Qos:
    factor = row.get("usagefactor", "")
    return Qos(
        row["name"],
        tuple(filter(None, row["flags"].lower().split(","))) if "flags" in row else None,
        float(factor) if re.fullmatch(r"\d{1,9}\.\d{1,9}", factor, re.ASCII) else 1.0,
        _listed_limits(row),
    )


def _listed_limits(row: Row) -> Amounts:
    return {name: dict(_listed_figures(name, row[name.lower()])) for name in BY_NAME if row.get(name.lower())}


def _listed_figures(name: str, text: str) -> Iterator[tuple[str, int]]:
    for item in text.split(","):
        number = int(item[:18]) if re.fullmatch("[0-9]+", item) else None
        count = minutes(item) if BY_NAME[name].measure == "wall" else number
        if "TRES" in name and (found := _SIZE.fullmatch(item)):
            scale = MIB_IN[found[3].lower()] if found[1] == "mem" else 1024 ** " KMGTP".index(found[3] or " ")
            yield found[1].lower(), round(float(found[2]) * scale)
        elif "TRES" not in name and count is not None:
            yield COUNT, 0 if count == UNLIMITED and not item.strip("0:-") else count
        else:
            message = f"sacctmgr's {name} of {quoted(text)} cannot be read. Give its output unchanged."
            raise BadInput(message, "text", "invalid_scontrol")


def _held_figures(record: Record, fields: dict[str, str]) -> tuple[Figures, Figures]:
    """The limits, and the use. A limit of "N" is none."""
    limits: Figures = {}
    used: Figures = {}
    for key, value in fields.items():
        name = _IN_MANAGER.get(key, key)
        for item in value.split(",") if name in BY_NAME and value else ():
            found = _FIGURE.fullmatch(item)
            if not found or bool(found[1]) != ("TRES" in name):
                raise record.invalid(f"has an unreadable {key}")
            tres = (found[1] or COUNT).lower()
            if found[2] != "N":
                limits.setdefault(name, {})[tres] = int(found[2])
            if int(found[3] or 0):
                used.setdefault(name, {})[tres] = int(found[3])
    return limits, used


def _held_association(record: Record) -> Association:
    limits, used = _held_figures(record, record.fields)
    return Association(
        record.text("Account"),
        _name_and_id(record.text("UserName"))[0],
        record.text("Partition"),
        _name_and_id(record.text("ParentAccount"))[0],
        record.text("DefAssoc") == "Yes",
        limits=limits,
        used=used,
    )


def _with_use(qos: Qos, record: Record, users: dict[str, str]) -> Qos:
    """Its limits for each user and account show only once someone has used it. Slurm 22.05 gives users by number."""
    own, _, holders = record.body.partition("Account Limits")
    holders = re.sub(r"=\{|\}|(?<=Limits)=", " ", holders)  # with -o, each is name={...}
    limits, used = _held_figures(record, Record.fields_in(own))
    by_user, by_account = {}, {}
    for holder, figures in _HOLDER.findall(holders):
        theirs, use = _held_figures(record, Record.fields_in(figures))
        limits |= theirs
        if figures.startswith("MaxJobsPU"):
            by_user[users.get(holder, _name_and_id(holder)[0])] = use
        else:
            by_account[holder] = use
    each = {name: value for name, value in qos.limits.items() if BY_NAME[name].pool in ("user", "account")}
    return replace(qos, limits=each | limits, used=used, by_user=by_user, by_account=by_account)
