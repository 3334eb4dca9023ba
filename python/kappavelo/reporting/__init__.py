"""The one-page report. The name `report` is the function's."""
