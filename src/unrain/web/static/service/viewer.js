// Two pictures on top of each other, with a divider between them, that zoom and move together.

const MOST_ZOOM = 16;
const ZOOM_STEP = 1.5;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Viewer {
  #size = { width: 1, height: 1 };
  #zoom = 1; // 1 shows the whole picture.
  #left = 0;
  #top = 0;
  #split = 50;
  #pointers = new Map();
  #dividing = false;

  /** `onScale` is told how many screen pixels a pixel of the picture takes. */
  constructor(box, divider, onScale) {
    Object.assign(this, { box, divider, onScale });
    box.addEventListener("pointerdown", (event) => this.#press(event));
    box.addEventListener("pointermove", (event) => this.#drag(event));
    box.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    box.addEventListener("keydown", (event) => this.#key(event));
    box.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoomBy(ZOOM_STEP ** clamp(-event.deltaY / 100, -1, 1), this.#point(event));
    }, { passive: false });
    new ResizeObserver(() => this.#draw()).observe(box);
  }

  /** A picture of the same size keeps the zoom and the place, so that settings can be compared. */
  show(width, height) {
    if (width !== this.#size.width || height !== this.#size.height) this.#zoom = 1;
    this.#size = { width, height };
    this.box.style.setProperty("--shape", `${width} / ${height}`);
    this.#draw();
  }

  zoomIn() { this.zoomBy(ZOOM_STEP); }
  zoomOut() { this.zoomBy(1 / ZOOM_STEP); }
  toggleFit() { this.zoomBy(this.#zoom > 1 ? 0 : 1 / this.#fit); }

  zoomBy(factor, about = { x: this.box.clientWidth / 2, y: this.box.clientHeight / 2 }) {
    const zoom = clamp(this.#zoom * factor, 1, Math.max(MOST_ZOOM / this.#fit, 1));
    this.#left = about.x - (about.x - this.#left) * zoom / this.#zoom;
    this.#top = about.y - (about.y - this.#top) * zoom / this.#zoom;
    this.#zoom = zoom;
    this.#draw();
  }

  get #fit() {
    return Math.min(this.box.clientWidth / this.#size.width, this.box.clientHeight / this.#size.height) || 1;
  }

  #point(event) {
    const { left, top } = this.box.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  #press(event) {
    if (event.button) return;
    this.box.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, this.#point(event));
    this.#dividing = this.#pointers.size === 1 && (event.target === this.divider || this.#zoom === 1);
  }

  #drag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;
    const now = this.#point(event);
    this.#pointers.set(event.pointerId, now);
    const other = [...this.#pointers.values()].find((point) => point !== now);
    if (other) {
      const spread = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
      this.zoomBy(spread(now) / spread(last), other);
    } else if (this.#dividing) {
      this.#divide(100 * now.x / this.box.clientWidth);
    } else {
      this.#move(now.x - last.x, now.y - last.y);
    }
  }

  #key(event) {
    const arrows = event.target === this.divider ? {
      ArrowLeft: () => this.#divide(this.#split - 2),
      ArrowDown: () => this.#divide(this.#split - 2),
      ArrowRight: () => this.#divide(this.#split + 2),
      ArrowUp: () => this.#divide(this.#split + 2),
      Home: () => this.#divide(0),
      End: () => this.#divide(100),
    } : {
      ArrowLeft: () => this.#move(60, 0),
      ArrowRight: () => this.#move(-60, 0),
      ArrowUp: () => this.#move(0, 60),
      ArrowDown: () => this.#move(0, -60),
    };
    const zooms = { "+": () => this.zoomIn(), "=": () => this.zoomIn(), "-": () => this.zoomOut(), 0: () => this.zoomBy(0) };
    const action = arrows[event.key] ?? zooms[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  #divide(percent) {
    this.#split = clamp(percent, 0, 100);
    this.#draw();
  }

  #move(right, down) {
    this.#left += right;
    this.#top += down;
    this.#draw();
  }

  #draw() {
    const scale = this.#fit * this.#zoom;
    const [width, height] = [this.#size.width * scale, this.#size.height * scale];
    const place = (offset, spare) => (spare >= 0 ? spare / 2 : clamp(offset, spare, 0));
    this.#left = place(this.#left, this.box.clientWidth - width);
    this.#top = place(this.#top, this.box.clientHeight - height);
    for (const [name, pixels] of Object.entries({ left: this.#left, top: this.#top, width, height })) {
      this.box.style.setProperty(`--${name}`, `${pixels}px`);
    }
    this.box.style.setProperty("--split", `${this.#split}%`);
    this.box.classList.toggle("zoomed", this.#zoom > 1);
    this.box.classList.toggle("magnified", scale >= 3);
    this.divider.setAttribute("aria-valuenow", Math.round(this.#split));
    this.onScale(scale);
  }
}
