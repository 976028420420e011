description: A request becomes an archived change, and the red team finds a real bug on the way. It needs Node.
extends: delivery.yaml
tools: [node]
programs:
  # Stands in for OpenSpec, so that the demo needs nothing installed. delivery.yaml runs the real one.
  openspec: |
    case $1 in
      new) mkdir -p "openspec/changes/$3" ;;
      archive) mkdir -p openspec/changes/archive && mv "openspec/changes/$2" "openspec/changes/archive/$(date +%Y-%m-%d)-$2" ;;
    esac
actions:
  - say: The run studies the project, and stops once, for you to confirm the requirement.
    launch: {}
    expect: {exit: 3, gates: {confirm: hard}}
  - say: From here it goes on alone. Each count and the coverage come from Node's own reports.
    approve: confirm
    expect: {status: succeeded, calls: {repair: 1}, commits: 1, branch: {src/parse.mjs: "!found || !text"}}
