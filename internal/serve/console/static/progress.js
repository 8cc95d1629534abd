const bar = document.querySelector("#progress");

async function poll() {
  const state = await (await fetch("progress.json")).json();
  if (!state.running) return location.reload();
  document.querySelector("#step").textContent = state.step;
  if (state.total > 0) bar.value = state.done / state.total;
  else bar.removeAttribute("value");
  setTimeout(() => poll().catch(lost), 250);
}

function lost() {
  document.querySelector("#step").textContent = "The console has stopped. Start it again, and sync once more.";
}

poll().catch(lost);
