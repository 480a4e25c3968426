for (const player of document.querySelectorAll(".player")) {
  const slider = player.querySelector("input");
  const button = player.querySelector("button");
  const reels = player.querySelectorAll(".reel");
  let timer = null;

  const show = () => {
    for (const reel of reels) {
      [...reel.children].forEach((frame, index) => frame.classList.toggle("now", index == slider.value));
    }
    slider.setAttribute("aria-valuetext", player.querySelector("output .now").textContent);
  };
  const advance = () => {
    slider.value = (Number(slider.value) + 1) % (Number(slider.max) + 1);
    show();
  };
  const play = (on) => {
    clearInterval(timer);
    timer = on ? setInterval(advance, Math.min(400, 4000 / slider.max)) : null;
    button.textContent = on ? "Pause" : "Play";
  };

  slider.addEventListener("input", () => { play(false); show(); });
  button.addEventListener("click", () => play(!timer));
  slider.disabled = button.disabled = false;
  show();
}
