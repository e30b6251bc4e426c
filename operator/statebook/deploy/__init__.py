"""Works out the objects that run a project in a cluster. It never talks to one."""
