# Tests of what loads, links and launches.
