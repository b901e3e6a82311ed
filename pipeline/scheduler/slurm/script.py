"""A job's batch script and sbatch options."""

import shlex
from pathlib import Path

from ...common.errors import InputError
from ..interface import THREAD_VARIABLES, Job
from ..settings import Resources, SchedulerSettings

TEMPLATE = "job.sh.j2"
_PACKAGE = f"{__name__.partition('.')[0]}.slurm_templates"


def request(resources: Resources, settings: SchedulerSettings) -> list[str]:
    """The sbatch options that say what each task gets, and where."""
    values = {
        "nodes": resources.nodes,
        "ntasks": resources.ranks,
        "cpus-per-task": resources.threads,
        "time": resources.time_min,
        "mem": resources.memory_mb and f"{resources.memory_mb}M",
        "account": resources.account or settings.account,
        "partition": resources.partition or settings.partition,
        "qos": resources.qos or settings.qos,
        "constraint": resources.constraint or settings.constraint,
    }
    given = [f"--{name}={value}" for name, value in values.items() if value]
    return given + settings.sbatch_options


def identity(job: Job, settings: SchedulerSettings) -> list[str]:
    """The options by which the job is found. Array index i stands for `job.items[i]`."""
    throttle = f"%{settings.max_running}" if settings.max_running else ""
    array = f"--array=0-{len(job.items) - 1}{throttle}"
    return [f"--job-name={job.name}", array, "--open-mode=append"]


def render(job: Job, settings: SchedulerSettings) -> str:
    import jinja2

    if settings.templates and not (settings.templates / TEMPLATE).is_file():
        raise InputError(
            f"templates is {settings.templates}, which holds no {TEMPLATE}. Correct or remove it."
        )
    packaged = jinja2.PackageLoader(_PACKAGE, ".")
    own = [jinja2.FileSystemLoader(settings.templates)] if settings.templates else []
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*own, packaged, jinja2.PrefixLoader({"packaged": packaged})]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["quote"] = lambda value: shlex.quote(str(value))
    options = identity(job, settings) + request(job.resources, settings)
    try:
        return environment.get_template(TEMPLATE).render(
            name=job.name,
            directives=[_directive(option) for option in options],
            folder=job.folder.resolve(),
            command=job.command,
            items=job.items,
            resources=job.resources,
            after=[earlier.name for earlier in job.after],
            paired=job.paired,
            modules=settings.modules,
            setup=settings.setup,
            thread_variables=THREAD_VARIABLES,
        )
    except (jinja2.TemplateError, UnicodeDecodeError) as error:
        where = (settings.templates or Path()) / TEMPLATE
        raise InputError(f"Cannot use the template {where}: {error}. Correct it.") from None


def _directive(option: str) -> str:
    """sbatch ends an unquoted value at a space or a hash."""
    name, _, value = option.partition("=")
    return f'{name}="{value}"' if any(c.isspace() or c == "#" for c in value) else option
