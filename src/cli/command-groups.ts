interface CommandGroup {
  heading: string;
  commands: { name: string; summary: string; aliases?: string[]; hidden?: boolean }[];
}

/** Enough to print the overview, so that only the command that runs has its code loaded. */
export const commandGroups: CommandGroup[] = [
  {
    heading: 'Declared releases:',
    commands: [
      { name: 'apply', summary: 'Bring the cluster to the state that resource files declare' },
      { name: 'plan', summary: 'Show what apply would change' },
      { name: 'delete', summary: 'Uninstall what resource files declare, dependants first' },
      { name: 'render', summary: 'Print the manifests of resource files, without a cluster' },
      { name: 'addon', summary: 'List, enable and disable add-ons' },
      { name: 'app', summary: 'List, stop, resume, roll back, cancel and uninstall Apps' },
    ],
  },
  {
    heading: "Helm's commands:",
    commands: [
      { name: 'template', summary: 'Render a chart' },
      { name: 'install', summary: 'Install a chart' },
      { name: 'upgrade', summary: 'Upgrade a release' },
      { name: 'rollback', summary: 'Return a release to an earlier revision' },
      { name: 'uninstall', summary: 'Uninstall a release, keeping its data', aliases: ['un', 'del'] },
      { name: 'list', summary: 'List releases', aliases: ['ls'] },
      { name: 'status', summary: 'Show the state of a release' },
      { name: 'history', summary: 'List the revisions of a release', aliases: ['hist'] },
      { name: 'get', summary: 'Print the values, manifest, hooks or notes of a release' },
      { name: 'test', summary: "Run a release's tests" },
    ],
  },
  {
    heading: 'Catalogues:',
    commands: [
      { name: 'search', summary: 'Find packages in a catalogue' },
      { name: 'show', summary: 'Describe a package, its versions and its settings' },
      { name: 'add', summary: 'Install a package with what it needs, or change its settings' },
      { name: 'update', summary: 'Move packages to newer versions' },
      { name: 'remove', summary: 'Uninstall a package, and the dependencies that nothing else needs' },
      { name: 'open', summary: 'Forward a local port to an App or a package' },
    ],
  },
  {
    heading: 'Running it:',
    commands: [
      { name: 'ui', summary: 'Open the dashboard in a browser' },
      { name: 'bootstrap', summary: 'Install the controller and its CustomResourceDefinitions' },
      { name: 'controller', summary: 'Keep the resources in a cluster converged' },
      { name: 'suspend', summary: 'Make the controller leave a resource alone' },
      { name: 'resume', summary: 'Let the controller work on a suspended resource again' },
      { name: 'reconcile', summary: 'Make the controller deploy a resource now' },
      { name: 'import', summary: "Convert other tools' files into Davit resources" },
      { name: 'run-job', summary: 'Do the work of `runner: job`, inside its Job', hidden: true },
      { name: 'sandbox', summary: 'Start or stop a local control plane' },
    ],
  },
  {
    heading: 'The command itself:',
    commands: [
      { name: 'completion', summary: 'Print the completion script for bash, zsh or fish' },
      { name: 'complete', summary: 'Answer a completion script', hidden: true },
      { name: 'version', summary: 'Print the version' },
    ],
  },
];
