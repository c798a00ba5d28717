"""An agent at one dose is a treatment of its own, such as "fluoxetine 20"."""


def at_dose(agent: str, dose: float) -> str:
    """Return the treatment's label. At dose 0, or an unknown one, that is the agent's."""
    return f"{agent} {dose:.12g}" if dose > 0 else agent


def agent_of(treatment: str, dose: float) -> str:
    """Return the agent in a label from `at_dose`."""
    return treatment.removesuffix(at_dose("", dose))
