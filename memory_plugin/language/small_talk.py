"""Phrases that tell nothing about their author. "Yes" and "no" are not among them: they answer a question."""

SMALL_TALK = [
    phrase.strip()
    for phrase in """
    Hello | Hi | Hey | Hi everyone | Hello all | Good morning | Morning everyone | Good afternoon | Good evening
    Good night | Bye | See you | Thanks | Thank you | Thanks a lot | ok thanks | ok | You're welcome | haha | lol
    How are you? | Have a nice day | Good luck | Welcome | Cool | Nice | 👍 | 👋 | 🙏 | 😂 | 🙂
    Привет | Всем привет | Здравствуйте | Доброе утро | Добрый день
    Добрый вечер | Спокойной ночи | Пока | Спасибо | ок | хаха
    Hola | Hola a todos | Buenos días | Buenas tardes | Buenas noches | Adiós | Gracias | jaja
    Olá | Bom dia | Obrigado | Bonjour | Merci | Hallo | Guten Morgen | Danke | Ciao | Buongiorno | Grazie
    Merhaba | Günaydın | Teşekkürler | Selamat pagi | Terima kasih | Доброго ранку | Дякую
    سلام | صبح بخیر | ممنون | مرحبا | صباح الخير | شكرا
    नमस्ते | धन्यवाद | 你好 | 早上好 | 谢谢 | おはよう | ありがとう | 안녕하세요
    """.strip()
    .replace("\n", "|")
    .split("|")
]
