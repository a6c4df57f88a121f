export const checkpointOf = async (w, point) => ({
  configurable: {
    thread_id: (await w.longhaul.status(w.name)).thread,
    checkpoint_id: (await w.longhaul.show(w.name, point)).checkpoint,
  },
});

/** Three ways of going back to a point and on from there. */
export const WAYS = {
  rewind: (w, point) => w.longhaul.rewind(w.name, point).then(() => w.resume()),
  invoke: async (w, point) => w.longhaul.graph.invoke(null, await checkpointOf(w, point)),
  async updateState(w, point) {
    const { graph } = w.longhaul;
    return graph.invoke(null, await graph.updateState(await checkpointOf(w, point), { steering: ["Edited."] }));
  },
};
