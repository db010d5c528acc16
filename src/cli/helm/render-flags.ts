const noPlugins = 'Declare the patches in a Release resource, and use "davit render" or "davit apply".';

/** Helm's flags that let a render reach outside the chart, each with what to do instead. */
export const unsupportedInRender = {
  '--enable-dns': 'A chart may not reach the network. Pass the address as a value.',
  '--post-renderer <name>': noPlugins,
  '--post-renderer-args <argument>': noPlugins,
};
