import { useEffect, useRef } from "preact/hooks";
import { goWith, usePlace } from "../state/place.js";
import { queries } from "../state/queries.js";

export function Pager({ back, on, labels }: { back?: () => void; on?: () => void; labels: [string, string] }) {
  if (!back && !on) return null;
  return (
    <div class="row pager">
      <button type="button" disabled={!back} onClick={back}>
        {labels[0]}
      </button>
      <button type="button" disabled={!on} onClick={on}>
        {labels[1]}
      </button>
    </div>
  );
}

/** The offset of the page that the address names. */
export const useOffset = (size: number): number =>
  Math.max(0, (Number.parseInt(usePlace().query.page ?? "", 10) || 1) - 1) * size;

/** For a list that is paged by offset. */
export function Pages({ size, hasMore }: { size: number; hasMore: boolean | undefined }) {
  const page = useOffset(size) / size + 1;
  return (
    <Pager
      labels={["Previous", "Next"]}
      back={page > 1 ? () => goWith({ page: page === 2 ? undefined : page - 1 }) : undefined}
      on={hasMore ? () => goWith({ page: page + 1 }) : undefined}
    />
  );
}

/** For a list that grows at its start. The address has where each older page begins. */
export function useOlderPages(labels: [string, string] = ["Newer", "Older"]) {
  const starts = usePlace().query.before?.split(",") ?? [];
  return {
    before: starts.at(-1),
    /** @param last Where the next page would begin, if there may be one. */
    pager: (last: number | undefined) => (
      <Pager
        labels={labels}
        back={starts.length > 0 ? () => goWith({ before: starts.slice(0, -1).join() }) : undefined}
        on={last === undefined ? undefined : () => goWith({ before: [...starts, last].join() })}
      />
    ),
  };
}

/** Puts its text into the address as `search`, and goes back to the first page. */
export function Search({ label }: { label: string }) {
  const { search = "" } = usePlace().query;
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (input.current) input.current.value = search;
  }, [search]);
  function submit(event: SubmitEvent) {
    event.preventDefault();
    const typed = new FormData(event.target as HTMLFormElement).get("search");
    goWith({ search: String(typed).slice(0, 500), page: undefined, before: undefined });
    // The same search again leaves the address as it is.
    if (typed === search) void queries.invalidateQueries();
  }
  return (
    <search>
      <form class="row end" onSubmit={submit}>
        <input ref={input} type="search" name="search" aria-label={label} placeholder={label} />
        <button type="submit">Search</button>
      </form>
    </search>
  );
}
