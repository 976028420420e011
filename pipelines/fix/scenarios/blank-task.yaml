description: A blank task is refused before anything starts
vars: {check: "true"}
inputs: {task: " "}
expect: {exit: 2, output: The task is blank}
