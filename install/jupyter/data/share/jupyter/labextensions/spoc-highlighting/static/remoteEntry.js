// A JupyterLab extension that needs no build: it is its own module-federation container, and takes CodeMirror from the page.
(() => {
  const LANGUAGES = { sarek: "text/x-ocaml", bench: "text/x-ocaml", cuda: "text/x-c++src", opencl: "text/x-csrc" };
  // Line magics and `%%time` may come before the cell's own.
  const MAGIC = /^\s*(?:(?:%%time|%\w.*)\s*\n\s*)*%%(\w+)/;
  const NAME = "spoc-highlighting";

  let sharedModules;
  const shared = async (name) => {
    const versions = Object.values(sharedModules[name]);
    return (await (versions.find((version) => version.loaded) ?? versions[0]).get())();
  };

  const plugin = async () => {
    const { Compartment, Prec } = await shared("@codemirror/state");
    const { ViewPlugin } = await shared("@codemirror/view");
    const { EditorExtensionRegistry, IEditorExtensionRegistry, IEditorLanguageRegistry } =
      await shared("@jupyterlab/codemirror");

    const followMagic = (languages) => {
      const override = new Compartment();
      const watcher = ViewPlugin.define((view) => {
        let current;
        const update = async () => {
          const wanted = LANGUAGES[MAGIC.exec(view.state.doc.sliceString(0, 500))?.[1]];
          if (wanted === current) return;
          current = wanted;
          const language = await (wanted && languages.getLanguage(wanted));
          if (wanted === current) view.dispatch({ effects: override.reconfigure(language?.support ?? []) });
        };
        update();
        return { update };
      });
      return [Prec.highest(override.of([])), watcher];
    };

    return {
      id: `${NAME}:plugin`,
      description: "Highlights a cell by its magic.",
      autoStart: true,
      requires: [IEditorExtensionRegistry, IEditorLanguageRegistry],
      activate: (_app, extensions, languages) =>
        extensions.addExtension({
          name: NAME,
          factory: ({ inline }) => (inline ? EditorExtensionRegistry.createImmutableExtension(followMagic(languages)) : null),
        }),
    };
  };

  (window._JUPYTERLAB ??= {})[NAME] = {
    init: (scope) => {
      sharedModules = scope;
    },
    get: async () => {
      const module = { __esModule: true, default: await plugin() };
      return () => module;
    },
  };
})();
