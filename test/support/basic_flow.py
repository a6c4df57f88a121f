"""The basic flow through Python's langgraph-sdk. Prints what it saw, as JSON."""

import json
import sys

from langgraph_sdk import get_sync_client

client = get_sync_client(url=sys.argv[1], api_key=None)
thread = client.threads.create()["thread_id"]
parts = list(client.runs.stream(thread, "longhaul", input={"goal": "Make m."}, stream_mode="updates"))
question = client.threads.get_state(thread)["tasks"][0]["interrupts"][0]["value"]
result = client.runs.wait(thread, "longhaul", command={"resume": {"id": question["id"], "decision": "approve"}})
seen = {
    "thread": thread,
    "events": sorted({part.event for part in parts}),
    "asked": question["kind"],
    "status": result["status"],
    "history": len(client.threads.get_history(thread, limit=3)),
    "runs": [run["status"] for run in client.runs.list(thread)],
}
print(json.dumps(seen))
