from tests.catalogue.refreshing import aws, pauses, refresh, region  # noqa: F401
