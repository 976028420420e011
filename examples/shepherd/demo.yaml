description: A pull request has a failing lint, a review comment and a base that has moved. It ends green, with its thread answered.
pipeline: shepherd
project: project
vars: {check: sh test.sh}
inputs: {pr: "42"}
allow: [push, comment]
remote: [main]

programs:
  # Stands in for GitHub, with one pull request. Its CI turns down a commit whose greet.sh has an unquoted $1.
  gh: |
    printf 'HTTP/2.0 200 OK\n\n'
    page=https://github.com/acme/shop
    case $2 in
      */pulls/42)
        side='"sha": "", "repo": {"full_name": "acme/shop"}'
        echo "{\"number\": 42, \"html_url\": \"$page/pull/42\", \"title\": \"Greet by name\", \"state\": \"open\",
               \"head\": {\"ref\": \"by-name\", $side}, \"base\": {\"ref\": \"main\", $side}}" ;;
      */check-runs*)
        commit=${2#*/commits/} result=success
        if git show "${commit%/*}:greet.sh" | grep -q ' \$1$'; then result=failure; fi
        echo "{\"check_runs\": [{\"id\": 1, \"name\": \"lint\", \"conclusion\": \"$result\", \"app\": {\"slug\": \"github-actions\"}}]}" ;;
      */status*) echo '{"statuses": []}' ;;
      */logs) echo 'greet.sh:3: double quote $1 to prevent word splitting' ;;
      graphql)
        comment() {
          printf '{"fullDatabaseId": "%s", "url": "%s", "body": %s, "viewerDidAuthor": false, "author": {"login": "reviewer"},
                   "pullRequestReview": {"state": "COMMENTED", "authorCanPushToRepository": true}}' "$1" "$page/pull/42#r$1" "$2"
        }
        request=$(cat) nodes=
        case $request in
          *mutation*)
            printf %s "$request" | sed 's/.*"body":\(".*"\)}}$/\1/' > "$STATE/reply"
            echo "{\"data\": {\"addPullRequestReviewThreadReply\": {\"comment\": {\"url\": \"$page/pull/42#r2\"}}}}"
            exit ;;
          *reviewThreads*)
            said=$(comment 1 '"What if no name is given?"')
            if [ -e "$STATE/reply" ]; then said="$said, $(comment 2 "$(cat "$STATE/reply")")"; fi
            nodes="{\"id\": \"T1\", \"isResolved\": false, \"path\": \"greet.sh\", \"line\": 3, \"comments\": {\"nodes\": [$said]}}" ;;
        esac
        printf '{"data": {"repository": {"pullRequest": {"list": {"nodes": [%s]}}}}}' "$nodes" ;;
      *) echo "{\"html_url\": \"$page\"}" ;;
    esac

workers:
  respond:
    write:
      greet.sh: |
        #!/bin/sh
        # Greets the person whose name is given.
        echo "Hello, ${1:-world}"
      test.sh: |
        #!/bin/sh
        sh greet.sh Ada | grep -q Hello
        sh greet.sh | grep -q 'Hello, world'
    summary: The name is quoted, and has a default.
    outputs:
      commit_message: Quote the name, and greet the world without one
      answers: [{thread: "1", changed: true, text: "It now greets the world, and a test covers that."}]
  inspect: {summary: The lint's finding and the comment are both dealt with.}

actions:
  - say: Someone has opened a pull request, and main has moved since.
    edit:
      run: |
        git switch --quiet --create by-name
        sed -i.old 's/"Hello"/Hello, $1/' greet.sh && rm greet.sh.old
        git commit --quiet --all --message "Greet by name"
        git switch --quiet main
        echo "A greeter." > README.md && git add README.md && git commit --quiet --message "Add a README"
        git push --quiet origin main by-name
  - say: shepherd merges the base, has the failure and the comment dealt with, verifies that, pushes on top and replies.
    launch: {}
    expect:
      status: succeeded
      calls: {respond: 1, inspect: 1}
      prompts: {respond: [double quote $1, "What if no name is given?"]}
      remote: {"by-name:greet.sh": "${1:-world}", "by-name:README.md": A greeter.}
      state: {reply: [Done in, It now greets the world]}
