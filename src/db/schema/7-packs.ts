export const PACKS = `
  -- A pack may hold differences from the objects of earlier ones, so those are unpacked in order. A pack that needs no
  -- other has no position. \`expands_by\` is about how many more bytes it takes once it is unpacked.
  create sequence longhaul.pack_positions;
  alter table longhaul.packs
    add column position bigint,
    add column expands_by float8 not null default 0;
`;
