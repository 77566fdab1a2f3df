"""Lays out `--help`."""

import click

# An option that is required, or is not listed here, is a command's own and comes first.
_SECTIONS = {
    "Scalers": "scale window-size keep-raw fill by min-count max-groups",
    "Which records": "since until time-field time-format",
    "Formats": "format encoding delimiter decimal missing quoted-numbers keep-formulas registry "
    "subject",
    "Bad records": "dead-letters max-bad-share",
    "Kafka": "client group until-end batch-size commit-interval allow-gaps at-least-once workers "
    "metrics",
    "General": "config log-level log-format help",
}
_SECTION_OF = {f"--{flag}": title for title, flags in _SECTIONS.items() for flag in flags.split()}


class GroupedCommand(click.Command):
    """Lists its options under headings, and gives its summary whole."""

    def get_short_help_str(self, limit: int = 45) -> str:
        return " ".join((self.help or "").strip().partition("\n\n")[0].split())

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {
            title: [] for title in ("Options", *_SECTIONS)
        }
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                title = _SECTION_OF.get(max(parameter.opts, key=len), "Options")
                sections["Options" if parameter.required else title].append(row)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
